import numpy as np
import pytest
from matplotlib.figure import Figure

from kinrepro.core.errors import NotComputable
from kinrepro.reporting.faces import draw_face, render_gif


@pytest.mark.parametrize(
    ("simulated", "show_faces", "image_count"), [(False, False, 0), (False, True, 1), (True, False, 1)]
)
def test_draw_face_hides_real_face_unless_show_faces(simulated, show_faces, image_count):
    axes = Figure().subplots()
    draw_face(axes, np.zeros((9, 9, 3), np.uint8), simulated=simulated, show_faces=show_faces)
    assert len(axes.images) == image_count


def test_render_gif_rejects_real_faces_unless_show_faces():
    videos = dict.fromkeys(("Parent", "Child"), np.zeros((2, 128, 128, 3), np.uint8))
    assert render_gif(videos, 10, "", simulated=False, show_faces=True).startswith(b"GIF")
    with pytest.raises(NotComputable, match="--show-faces"):
        render_gif(videos, 10, "", simulated=False, show_faces=False)
