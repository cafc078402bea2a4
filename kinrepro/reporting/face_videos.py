"""Videos of faces side by side."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from kinrepro.io.image import Image


def tile_videos(videos: Mapping[str, Image], image_size: int = 384, footer_text: str = "") -> Iterator[Image]:
    """Yield frames that show each video under its label. A video that ends early repeats its last frame."""
    header = np.zeros((max(image_size // 14 * 2, 22), image_size * len(videos), 3), np.uint8)
    font = cv2.FONT_HERSHEY_SIMPLEX, max(image_size / 440, 0.42)
    for index, label in enumerate(videos):
        text_width = cv2.getTextSize(label, *font, 1)[0][0]
        origin = index * image_size + (image_size - text_width) // 2, len(header) * 3 // 4
        cv2.putText(header, label, origin, *font, (255, 255, 255), 1, cv2.LINE_AA)
    footer = np.zeros((18 if footer_text else 0, header.shape[1], 3), np.uint8)
    if footer_text:
        cv2.putText(footer, footer_text, (4, 13), font[0], 0.36, (200, 200, 200), 1, cv2.LINE_AA)
    for frame_index in range(max(map(len, videos.values()))):
        faces = [video[min(frame_index, len(video) - 1)] for video in videos.values()]
        tiles = [cv2.resize(face, (image_size, image_size), interpolation=cv2.INTER_CUBIC) for face in faces]
        yield np.vstack([header, np.hstack(tiles), footer])
