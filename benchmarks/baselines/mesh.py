"""Run MediaPipe FaceMesh on each video, decoded by OpenCV, and print the count of tracked frames."""

import sys

import cv2
import mediapipe

tracked_count = 0
for path in sys.argv[1:]:
    capture = cv2.VideoCapture(path)
    with mediapipe.solutions.face_mesh.FaceMesh() as mesh:
        while (image := capture.read()[1]) is not None:
            tracked_count += bool(mesh.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).multi_face_landmarks)
print(tracked_count)
