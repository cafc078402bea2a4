# Each claim of the abstract, results and conclusion, and the rules that judge it. docs/claims.md explains the
# fields and where each bound comes from. claims.py defines each `quantity`.

- claim: A child's smile and disgust can be synthesized from a parent's
  where: Abstract; conclusion
  published: Shown in Figure 5, and judged by eye
  headline: true
  rules:
    - {quantity: tracked, name: Synthesized frames in which a face is found (%), above: 90}
    - &moves {quantity: mouth_correlation, name: Mean correlation of the two mouths' widths, only: {expression: smile}, above: 0.25}
    - &nearer {quantity: error_minus_parent, name: "Error to the real child, less the unchanged parent's (grey levels)", below: 0}

- claim: Training on synthesized children too helps a classifier to spot real kin
  where: Abstract; section 5.3; conclusion
  published: 4.9 points for smiles and 3.5 for disgust, with all features
  headline: true
  rules:
    - {quantity: gain, name: Gain (points), only: {features: all}, above: 0, claimed: 3.5}

- claim: Synthesized children resemble their parents more than real ones do
  where: Section 5.3; conclusion
  published: 84.92% against 81.71% for smiles, and 79.01% against 76.46% for disgust, with all features
  headline: true
  rules:
    - &lead {quantity: synthesized_after_both, name: "Synthesized less real test pairs, after training on both (points)", only: {features: all}, above: 0, claimed: 2.5}

- claim: The synthesized child keeps the parent's expression
  where: Abstract; section 5.5; conclusion
  published: For each expression's four commonest AUs, correlations of 0.10 to 0.57 and f-scores of 0.29 to 0.56
  headline: true
  rules:
    - {quantity: common_correlation, name: Mean correlation of the four commonest AUs, above: 0.25}
    - {quantity: common_f_score, name: Their mean normalised f-score, above: 0.4}

- claim: The face is no longer the parent's
  where: Abstract; conclusion
  published: Judged by eye. The paper makes no comparison with the real child
  rules:
    - *nearer

- claim: The generator learns how children take after their own parents
  where: Abstract; sections 1 and 3.4
  published: Argued from the verification results, with no control
  planted: true
  rules:
    - {quantity: error_minus_unrelated, name: "Error to the real child, less that after training on unrelated pairs (grey levels)", below: 0}

- claim: Real kin can be verified from their expressions
  where: Section 5.3
  published: 76.80% for smiles and 72.92% for disgust
  planted: true
  rules:
    - {quantity: accuracy, name: Accuracy (%), only: {features: all, train: real, test: real}, above: 50}

- claim: By static appearance, synthesized pairs alone are verified about as well as real pairs alone
  where: Section 5.1
  published: 62.60% against 61.17% for smiles, and 58.29% against 58.83% for disgust
  rules:
    - {quantity: synthesized_alone, name: Synthesized less real (points), only: {features: static}, above: -3.5}
    - {quantity: accuracy, name: Accuracy on synthesized pairs (%), only: {features: static, train: synth, test: synth}, above: 50}

- claim: By static appearance, a verifier trained on real pairs loses little on synthesized ones
  where: Section 5.1
  published: 2.5 points for smiles and 2.9 for disgust
  rules:
    - &drop {quantity: synthesized_after_real, name: Synthesized less real test pairs (points), only: {features: static}, above: -3.5}
    - &works {quantity: accuracy, name: Accuracy on synthesized pairs (%), only: {features: static, train: real, test: synth}, above: 50}

- claim: By static appearance, training on both kinds of pair helps on each kind
  where: Section 5.1
  published: 3.3 points on real smiles, and 3.2 on synthesized ones
  rules:
    - {quantity: gain, name: Gain on real pairs (points), only: {features: static, expression: smile}, above: 0, claimed: 3.3}
    - {quantity: gain_on_synthesized, name: Gain on synthesized pairs (points), only: {features: static, expression: smile}, above: 0, claimed: 3.2}

- claim: By static appearance, synthesized pairs score higher than real ones after training on both
  where: Section 5.1
  published: By 1.3 points for smiles and 0.5 for disgust
  rules:
    - {<<: *lead, only: {features: static}, claimed: 0.5}

- claim: By dynamics, a verifier trained on real pairs loses little on synthesized ones
  where: Section 5.2
  published: 66.92% against 68.35% for smiles, and 64.69% against 65.49% for disgust
  rules:
    - {<<: *drop, only: {features: dynamics}}
    - {<<: *works, only: {features: dynamics, train: real, test: synth}}

- claim: By dynamics, synthesized pairs in training help on real pairs
  where: Section 5.2
  published: 4.9 points for smiles and 4.7 for disgust
  rules:
    - {quantity: gain, name: Gain (points), only: {features: dynamics}, above: 0, claimed: 4.7}

- claim: By dynamics, synthesized pairs score higher than real ones after training on both
  where: Section 5.2
  published: Said in the text, while Table 3 has them lower for both expressions
  rules:
    - {<<: *lead, only: {features: dynamics}, claimed: null}

- claim: By temporal appearance, synthesized pairs score higher than real ones after training on both
  where: Section 5.3
  published: By 2.9 points for smiles and 1.2 for disgust
  rules:
    - {<<: *lead, only: {features: temporal}, claimed: 1.2}

- claim: By temporal appearance, synthesized pairs in training help on real pairs
  where: Section 5.3
  published: 73.48% against 68.92% for smiles, and 70.54% against 66.22% for disgust
  rules:
    - {quantity: gain, name: Gain (points), only: {features: temporal}, above: 0, claimed: 4.3}

- claim: With all features, a verifier trained on real pairs loses little on synthesized ones
  where: Section 5.3
  published: 2.2 points for smiles and 2.1 for disgust
  rules:
    - {<<: *drop, only: {features: all}}
    - {<<: *works, only: {features: all, train: real, test: synth}}

- claim: The children look realistic, and their dynamics are meaningful
  where: Sections 5.1 and 5.3; conclusion
  published: Judged by eye
  untestable: it needs people to rate the videos

- claim: When the parent's face changes, so does the child's
  where: Section 5.3
  published: Judged by eye
  rules:
    - *moves

- claim: Smiles are verified better than disgust
  where: Section 5.3
  published: In every cell of Tables 2-5, and by 4.57 points on average in Table 5
  rules:
    - {quantity: smile_minus_disgust, name: "Smile less disgust, over the six cells (points)", only: {features: all}, above: 0, claimed: 4.5}

- claim: Disgust does worse because it has fewer frames and varies more between people
  where: Sections 5.3 to 5.5
  published: Offered as an explanation
  untestable: neither cause is varied by itself

- claim: Static appearance alone is the weakest of the feature sets in Figure 6
  where: Section 5.3
  published: Figure 6, which has no printed values
  rules:
    - {quantity: static_minus_others, name: "Static less each other set, over cells and variants (points)", below: 0}

- claim: Landmarks do better than AUs for static appearance
  where: Section 5.3
  published: Figure 6, which has no printed values
  rules:
    - {quantity: aus_minus_landmarks, name: "AUs less landmarks, over the six cells (points)", only: {features: static}, below: 0}

- claim: AUs do better than landmarks for dynamics, alone or combined
  where: Section 5.3
  published: Figure 6, which has no printed values
  rules:
    - {quantity: aus_minus_landmarks, name: "AUs less landmarks, over the six cells (points)", only: {features: [dynamics, static+dynamics]}, above: 0}

- claim: AUs with both feature sets are the best configuration
  where: Section 5.3
  published: Figure 6, which has no printed values
  rules:
    - {quantity: combination_minus_others, name: "Its lead over each other one, over the six cells (points)", above: 0}

- claim: The commonest AUs are 6, 7, 10 and 12 in smiles, and 6, 7, 17 and 23 in disgust
  where: Section 5.4
  published: Base rates of 71% to 88% in smiles, and 59% to 73% in disgust
  needs_real_faces: true
  rules:
    - {quantity: rank, name: Rank by base rate in smiles, only: {score: base_rate, expression: smile, au: [6, 7, 10, 12]}, below: 4.5}
    - {quantity: rank, name: Rank by base rate in disgust, only: {score: base_rate, expression: disgust, au: [6, 7, 17, 23]}, below: 4.5}

- claim: AU9 and AU15 are not among the commonest in posed disgust
  where: Section 5.4
  published: Base rates of 42% and 34%
  needs_real_faces: true
  rules:
    - {quantity: rank, name: Rank by base rate, only: {score: base_rate, expression: disgust, au: [9, 15]}, above: 4.5}

- claim: AU6 and AU12 are commoner in smiles than any AU is in disgust
  where: Section 5.4
  published: 83% and 87%, against 73% at most
  needs_real_faces: true
  rules:
    - {quantity: base_rate_minus_disgust_maximum, name: Base rate less the highest in disgust (points), only: {au: [6, 12]}, above: 0}

- claim: In disgust, AU9 and AU15 are not kept well
  where: Section 5.5
  published: F-scores of 0.14 and 0.09, put down to their base rates
  needs_real_faces: true
  rules:
    - {quantity: rank, name: Rank by f-score, only: {score: f_score, expression: disgust, au: [9, 15]}, above: 4.5}

- claim: In smiles, AU6 and AU12 are kept best
  where: Section 5.5
  published: The two highest f-scores (0.55, 0.56) and correlations (0.48, 0.55)
  rules:
    - {quantity: rank, name: Rank among the 19 AUs, only: {score: [f_score, correlation], expression: smile, au: [6, 12]}, below: 2.5}

- claim: In disgust, AUs 6, 7 and 23 have the highest f-scores, and AUs 6, 10 and 12 the highest correlations
  where: Section 5.5
  published: F-scores of 0.44 to 0.49, and correlations of 0.48 to 0.57
  needs_real_faces: true
  rules:
    - {quantity: rank, name: Rank by f-score, only: {score: f_score, expression: disgust, au: [6, 7, 23]}, below: 3.75}
    - {quantity: rank, name: Rank by correlation, only: {score: correlation, expression: disgust, au: [6, 10, 12]}, below: 3.75}

- claim: The commoner an AU, the better it is kept
  where: Section 5.5
  published: Read from Table 6
  rules:
    - {quantity: frequency_effect, name: Rank correlation of base rate with correlation, above: 0}

- claim: Smiles keep their AUs better than disgust does
  where: Section 5.5
  published: Read from Table 6
  rules:
    - {quantity: au_score_smile_minus_disgust, name: "Smile less disgust, over each one's four commonest AUs", above: 0}

- claim: This is the first synthesis of kin videos
  where: Abstract
  published: Stated
  untestable: it is about the literature
