"""What a reader who has not seen the docs needs to know."""

from collections.abc import Collection

from bnnoise.methods.registry import label, place

_TERMS = {
    "Noise": "The share that was made wrong: of the training rows' labels, of their feature cells, "
    "or of both. Test rows are left as they are.",
    "Seed": "One repeat, with its own split and noise. All methods meet the same rows.",
    "The paper": "Pikše and Urtans' comparison of MC dropout, variational inference and Bayes by "
    "Backprop on noisy copies of the UCI Mushroom table.",
    "Protocol": "“paper” repeats the paper's settings, which differ among its methods. “fair” "
    "gives all the same inputs and training.",
    "Draw": "One model sampled from a Bayesian method. A prediction is the mean over draws.",
    "Calibration error": "The mean gap between how sure a method is and how often it is right.",
    "Aleatoric, epistemic": "The uncertainty within a draw, and the disagreement among draws.",
}
_METHODS = {
    "mcd": "Monte Carlo dropout: a network whose dropout stays on when it predicts.",
    "vi": "Variational inference for a linear model.",
    "bbb": "Bayes by Backprop: a network with a Gaussian for each weight.",
    "vi_fullrank": "The linear model, with correlations among its weights.",
    "vi_hierarchical": "The linear model, with a learned prior scale.",
    "nuts": "The linear model's exact posterior.",
    "laplace": "A network with a Gaussian over its last layer.",
    "ensemble": "Several networks that start from different weights.",
    "noise_aware": "Several kinds of model, combined under an estimate of how labels were flipped.",
    "stack": "The plain mean of several kinds of model.",
    "mlp": "One network with no posterior, as a baseline.",
    "boosting": "Gradient-boosted trees, as a baseline.",
    "swag": "A network with a Gaussian fitted to the path of its training.",
    "sgmcmc": "A network whose weights are sampled by stochastic-gradient Monte Carlo.",
    "hypernet": "A network whose weights another network draws.",
    "coteaching": "Two networks that pick each other's training rows.",
}


def glossary(methods: Collection[str]) -> dict[str, str]:
    """The bundled ones among these methods, and then the general terms."""
    known = sorted(_METHODS.keys() & set(methods), key=lambda method: (place(method), method))
    return {label(method): _METHODS[method] for method in known} | _TERMS
