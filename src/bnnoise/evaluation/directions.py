"""Whether higher or lower is better, for each metric that bnnoise logs."""

# These are shares of rows, which a report shows in percent.
ACCURACIES = {"accuracy", "balanced_accuracy", "draw_accuracy_mean", "validation_accuracy"}

# These judge a method's uncertainty, on a scale of 0 to 1. A plain name ranks the rows by their
# predictive entropy, and a name that ends in _mi by their mutual information.
_UNCERTAINTY_HIGHER = {
    *("error_auroc", "error_auroc_mi", "ood_auroc", "ood_auroc_mi"),
    *("noise_auroc", "noise_auroc_mi", "noise_auroc_loss"),
    *("label_noise_auroc", "label_noise_auroc_mi", "label_noise_auroc_loss"),
}
_UNCERTAINTY_LOWER = {"aurc", "aurc_mi", "ood_fpr95", "ood_fpr95_mi"}
_UNCERTAINTY_FACTS = {"ood_rows", "test_cells_changed", "corrupted_rows", "clean_rows"}

# These judge the predictions of a numeric target, and are in its unit.
IN_TARGET_UNITS = {"rmse", "mae", "crps", "interval_width", "validation_rmse"}
HIGHER = ACCURACIES | _UNCERTAINTY_HIGHER
LOWER = {"nll", "brier", "ece", "validation_nll", "fit_seconds", "predict_seconds"}
LOWER |= _UNCERTAINTY_LOWER | IN_TARGET_UNITS
# These describe a run, and are neither good nor bad.
NEITHER = {
    *("entropy", "aleatoric", "epistemic", "label_sd", "probability_sd", "draw_accuracy_sd"),
    *("labels_changed", "labels_wrong", "cells_changed", "train_rows", "test_rows"),
    *("draw_accuracy", "estimated_noise_rate", "converged", "forget_rate"),
    *("learned_prior_sigma", "r_hat", "effective_size", "divergences", "temperature", "coverage"),
    *_UNCERTAINTY_FACTS,
}

# Earlier releases let a user's own metric have one of these names, so it still may. It then takes
# the place of the bundled one.
REPLACEABLE = _UNCERTAINTY_HIGHER | _UNCERTAINTY_LOWER | _UNCERTAINTY_FACTS | {"temperature"}
REPLACEABLE |= IN_TARGET_UNITS | {"coverage"}
