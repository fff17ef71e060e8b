"""The papers behind these methods."""

MERKLE_ZEILEIS = (
    "Merkle, E. C., & Zeileis, A. (2013). Tests of measurement invariance without subgroups: A "
    "generalization of classical methods. Psychometrika, 78(1), 59-82."
)
MERKLE_FAN_ZEILEIS = (
    "Merkle, E. C., Fan, J., & Zeileis, A. (2014). Testing for measurement invariance with respect "
    "to an ordinal variable. Psychometrika, 79(4), 569-584."
)
SCHNEIDER = (
    "Schneider, L., Strobl, C., Zeileis, A., & Debelak, R. (2022). An R toolbox for score-based "
    "measurement invariance tests in IRT models. Behavior Research Methods. "
    "https://doi.org/10.3758/s13428-021-01689-0"
)
BAUER = (
    "Bauer, D. J. (2017). A more general model for testing measurement invariance and differential "
    "item functioning. Psychological Methods, 22(3), 507-526."
)
BELZAK_BAUER = (
    "Belzak, W. C. M., & Bauer, D. J. (2020). Improving the assessment of measurement invariance: "
    "Using regularization to select anchor items and identify differential item functioning. "
    "Psychological Methods, 25(6), 673-690."
)
SWAMINATHAN_ROGERS = (
    "Swaminathan, H., & Rogers, H. J. (1990). Detecting differential item functioning using "
    "logistic regression procedures. Journal of Educational Measurement, 27(4), 361-370."
)
CHOI = (
    "Choi, S. W., Gibbons, L. E., & Crane, P. K. (2011). lordif: An R package for detecting "
    "differential item functioning using iterative hybrid ordinal logistic regression/item "
    "response theory and Monte Carlo simulations. Journal of Statistical Software, 39(8), 1-30."
)
