# Each claim of Hammal et al. (2017), and the rules that judge it. docs/claims.md explains the fields and
# the source of each bound. A `quantity` is a key of QUANTITIES in claims.py.

- claim: A network codes infants' facial actions about as reliably as people do
  where: Abstract; section 3.3
  published: Mean free-margin kappa of 0.78 for both
  headline: true
  planted: true
  rules:
    - {quantity: detector_minus_coders, name: "Mean kappa, less the coders'", only: {measure: kappa, au: mean}, above: -0.1}
    - &beyond {quantity: detector, name: Mean Cohen's kappa, only: {measure: cohen_kappa, au: mean}, above: 0.2}

- claim: Infants are more expressive when frustrated, by either coding
  where: Section 3.4; conclusion
  published: 1.62 against 1.19 AUs a frame by manual coding, and 1.46 against 0.98 by automatic coding
  headline: true
  planted: true
  rules:
    - {quantity: task_difference, name: Negative less positive task (AUs a frame), only: {method: manual}, above: 0, claimed: 0.43}
    - {quantity: task_difference, name: Negative less positive task (AUs a frame), only: {method: automatic}, above: 0, claimed: 0.48}

- claim: Automatic and manual coding lead to the same findings
  where: Abstract; section 3.4; conclusion
  published: A task effect, and no sex effect or interaction, by both
  headline: true
  rules:
    - {quantity: different_findings, name: Effects on which the two decide differently, below: 1}

- claim: Automatic expressiveness is interchangeable with manual coding
  where: Conclusion
  published: Inferred from the same findings, with no test of equivalence
  headline: true
  rules:
    - {quantity: bias, name: "Automatic less manual, as a mean over test people (SDs, 90% interval)", above: -0.2, below: 0.2}

- claim: Coders agree highly on every AU
  where: Abstract; section 3.2
  published: Kappa of 0.79 to 0.93 in the abstract, and 0.60 to 0.90 in Table 1
  planted: true
  rules:
    - {quantity: coders, name: Kappa, only: {measure: kappa, au: &aus [1, 2, 3, 4, 6, 9, 12, 20, 28]}, above: 0.6}
    - {<<: *beyond, quantity: coders}

- claim: The network agrees well with manual coding on every AU, in new infants
  where: Abstract; section 3.3; conclusion
  published: Kappa of 0.69 to 0.93
  rules:
    - {quantity: detector, name: Kappa, only: {measure: kappa, au: *aus}, above: 0.6}
    - {quantity: detector_minus_absent, name: "Mean kappa, less that of always answering absent", only: {measure: kappa, au: mean}, above: 0}

- claim: Its positive agreement is at least moderate, and its negative agreement high
  where: Section 3.3
  published: Means of 0.43 and 0.94
  rules:
    - {quantity: detector, name: Mean PA, only: {measure: pa, au: mean}, above: 0.4}
    - {quantity: detector, name: Mean NA, only: {measure: na, au: mean}, above: 0.8}

- claim: On each AU but AU1, the network's kappa is close to the coders'
  where: Section 3.3
  published: Within 0.08
  planted: true
  rules:
    - {quantity: detector_minus_coders, name: "Kappa, less the coders'", only: {measure: kappa, au: [2, 3, 4, 6, 9, 12, 20, 28]}, above: -0.1, below: 0.1}

- claim: The network's agreement varies as the coders' does, read here as from AU to AU
  where: Section 3.3
  published: Read from Tables 1 and 2
  planted: true
  rules:
    - {quantity: au_profile, name: Rank correlation of the two kappas over AUs, above: 0}

- claim: A low base rate may lower an AU's positive agreement
  where: Section 3.3
  published: PA of 0.19 to 0.26 for the three rarest
  rules:
    - {quantity: base_rate_effect, name: Rank correlation of base rate with PA, above: 0}

- claim: The brow raisers, AU1 and AU2, are especially hard
  where: Section 3.3
  published: Put down to infants' faint brows
  needs_real_faces: true
  rules:
    - {quantity: brow_kappa_difference, name: "The coders' kappa on them, less that on the other AUs", below: 0}

- claim: Agreement is high on training and test infants together
  where: Section 3.4, Table 3
  published: Kappa of 0.78 to 0.93
  rules:
    - {quantity: detector_with_training, name: Kappa, only: {measure: kappa, au: *aus}, above: 0.6}
    - {<<: *beyond, quantity: detector_with_training}

- claim: Tracking fails more often in the negative task
  where: Section 3.1
  published: 18.28% of frames against 6.55%
  planted: true
  rules:
    - {quantity: untracked, name: Negative less positive task (% of frames), above: 0, claimed: 11.7}

- claim: Within each task, an ANOVA finds no effect of the coding method
  where: Section 3.4
  published: F = 3.82 and 1.04
  rules:
    - {quantity: method_p, name: p, above: 0.05}

- claim: An ANOVA finds no effect of sex, and no interaction with the task
  where: Section 3.4
  published: F = 0.07 and 0.82 by manual coding, and 2.01 and 0.2 by automatic coding
  planted: true
  rules:
    - {quantity: effect_p, name: p, only: {effect: [sex, "task:sex"]}, above: 0.05}

- claim: Automatic coding is a viable option for research, and worth pursuing in clinics
  where: Abstract; conclusion
  published: Concluded from the results
  untestable: it depends on the use, and on infants and cameras beyond one study

- claim: No other study has automatically coded so many infants, or so much of their video
  where: Conclusion
  published: 86 infants and 9 AUs
  untestable: it is about the literature
