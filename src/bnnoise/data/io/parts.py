"""Sources that come divided into training, validation and test parts."""

SPLIT_COLUMN = "split"
TRAIN, VALIDATION, TEST = "train", "validation", "test"
# The part that each usual name of a folder or an array stands for.
PARTS = {
    "train": TRAIN,
    "training": TRAIN,
    "val": VALIDATION,
    "valid": VALIDATION,
    "validation": VALIDATION,
    "test": TEST,
    "testing": TEST,
}
IN_ORDER = TRAIN, VALIDATION, TEST
