# Every data set and model that kinrepro uses. The code takes downloads, checksums and captions from here,
# and the overview notebook lists it.

simulated-infants:
  title: Simulated infants
  kind: data
  source: Rendered by kinrepro, and coded by simulated coders
  terms: Apache-2.0
  access: kinrepro simulate infant --out DIR
  layout: recordings.csv and truth.csv, over videos/, codings/ and truth/

simulated-families:
  title: Simulated families
  kind: data
  source: Rendered by kinrepro
  terms: Apache-2.0
  access: kinrepro simulate kinship --out DIR
  layout: recordings.csv and kin.csv, over videos/ and truth/

uva-nemo:
  title: UvA-NEMO Smile Database
  kind: named data
  source: Dibeklioğlu, Salah & Gevers, University of Amsterdam
  terms: By licence from its makers; may not be redistributed
  access: Ask its makers, then --data uva-nemo=DIR
  layout: Videos such as 001_spontaneous_smile_1.mp4, and the subject and kinship text files

kinfacew-1:
  title: KinFaceW-I
  kind: named data
  source: Lu and colleagues
  terms: May not be redistributed
  access: From its makers, then --data kinfacew-1=DIR
  layout: images/ and meta_data/

kinfacew-2:
  title: KinFaceW-II
  kind: named data
  source: Lu and colleagues
  terms: May not be redistributed
  access: From its makers, then --data kinfacew-2=DIR
  layout: images/ and meta_data/

infant-cohort:
  title: The paper's 86 infants
  kind: data
  source: Hammal, Chu, Cohn, Heike & Speltz (2017), coded with Baby FACS by three expert coders
  terms: May not be redistributed
  access: Not available. A cohort like it comes in through --data
  layout: A recording sheet

london:
  title: Face Research Lab London Set
  kind: test data
  source: DeBruine & Jones (2017), doi:10.6084/m9.figshare.5047666
  terms: CC BY 4.0
  access: From the source, into the directory that KINREPRO_TEST_DATA names
  layout: london/recordings.csv and london/corners.csv, beside the photos

genki:
  title: The MPLab GENKI-4K Dataset
  kind: test data
  source: Photos and smile labels by MPLab, mplab.ucsd.edu
  terms: Citation requested
  access: From the source, into the directory that KINREPRO_TEST_DATA names
  layout: genki/recordings.csv, beside the photos

tracker:
  title: MediaPipe face detector and face mesh
  kind: model
  source: Google
  terms: Apache-2.0
  access: Taken from Google's wheel on first use, or from the directory that KINREPRO_MODELS names
  layout: Two .tflite files in one directory
  wheel: mediapipe==0.10.21
  sha256:
    mediapipe/modules/face_detection/face_detection_full_range_sparse.tflite: 2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1
    mediapipe/modules/face_landmark/face_landmark.tflite: 1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814

starter:
  title: The starter detector
  kind: model
  source: Trained by kinrepro on simulated people. Its AUs were chosen on the London set and six clips
  terms: Apache-2.0
  access: Ships with kinrepro
  layout: kinrepro/au/starter.safetensors

head:
  title: The simulator's head
  kind: model
  source: Baked from Anny (Naver), which builds on MakeHuman
  terms: Apache-2.0 (Anny) and CC0 (MakeHuman)
  access: Ships with kinrepro
  layout: kinrepro/simulate/head.npz
