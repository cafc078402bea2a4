"""Decode videos and discard the frames, which gives a lower bound on the tracking time.

python decode.py THREAD_COUNT VIDEO...
"""

import sys

import av

for path in sys.argv[2:]:
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", int(sys.argv[1])
        for _ in container.decode(stream):
            pass
