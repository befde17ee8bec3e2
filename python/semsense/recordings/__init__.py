"""One reader for every kind of recording."""

from semsense.recordings.opening import open_recording
from semsense.recordings.reader import Reader
from semsense.recordings.recording import Capture, Recording

__all__ = ["Capture", "Reader", "Recording", "open_recording"]
