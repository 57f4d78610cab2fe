"""The file name endings of each kind of sample."""

PICTURES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
ARRAYS = frozenset({".npy", ".npz"})
SOUNDS = frozenset({".aif", ".aiff", ".flac", ".mp3", ".ogg", ".opus", ".wav"})
TENSORS = frozenset({".pt", ".pth"})
RAW = frozenset({".bin", ".raw"})
SAMPLES = PICTURES | ARRAYS | SOUNDS | TENSORS | RAW
# Texts, or lists of files.
TEXTS = frozenset({"", ".csv", ".jsonl", ".list", ".lst", ".tsv", ".txt"})
ARCHIVES = frozenset({".zip", ".tar", ".gz", ".tgz", ".xz", ".7z"})
