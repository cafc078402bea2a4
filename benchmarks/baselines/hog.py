"""Print the minimum time in seconds of OpenCV 4's HOG at the landmarks of all faces in an npz file.

python hog.py FACES PATCH_SIZE
"""

import sys
import timeit

import cv2
import numpy as np

cv2.setNumThreads(1)
faces, patch_size = dict(np.load(sys.argv[1])), int(sys.argv[2])
patch_shape, cell_shape = (patch_size, patch_size), (patch_size // 4, patch_size // 4)
hog = cv2.HOGDescriptor(patch_shape, patch_shape, patch_shape, cell_shape, 8, 1, -1, 0, 0.2, False, 64, True)


def compute_features() -> None:
    for image, points in zip(faces["images"], faces["points"], strict=True):
        corners = (np.rint(points).astype(int) - patch_size // 2).tolist()
        assert hog.compute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cell_shape, (0, 0), corners).size == 6272


print(min(timeit.repeat(compute_features, number=1, repeat=5)))
