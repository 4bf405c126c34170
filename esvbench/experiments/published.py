"""What the papers print: worked examples, and times in seconds that were measured on other hardware."""

ESV_SOURCE = "Oizumi and Arimura (DEIM 2020), Table 4: clang -O3 on an Intel Core i5-7360U"
ESV_SECONDS = {
    "naive": dict(enumerate([
        0.006, 0.004, 0.003, 0.003, 0.004, 0.008, 0.012, 0.033, 0.096, 0.295, 0.928, 2.929, 9.229, 29.090,
        91.465, 286.771, 896.701, 2829.511,
    ], 1)),
    "zeta": dict(enumerate([
        0.003, 0.003, 0.004, 0.005, 0.006, 0.004, 0.004, 0.005, 0.009, 0.017, 0.036, 0.074, 0.157, 0.353,
        0.778, 1.769, 3.950, 8.323, 17.679, 42.649, 95.684, 258.296, 663.746,
    ], 1)),
}  # fmt: skip

LIME_SOURCE = "Asano and Chun, Fast Model-Agnostic Explanations with Parallel Computing, Table 1"
LIME_SECONDS = {
    "linear": {1: 42.5, 2: 26.5, 4: 15.7, 8: 13.4},
    "mp": {1: 0.721, 2: 0.710, 4: 0.730, 8: 0.716},
}
LIME_NAMES = {"linear": "Linear-LIME", "mp": "MP-LIME"}

Terms = dict[str, int]  # A sum of a game's values: each coalition's members, with its coefficient.
_LAST_ALONE, _LAST_TOGETHER = {"123": 1, "23": -1}, {"123": 1, "3": -1}
# The Shapley paper's Tables 1 and 2 as printed: by group, what it adds in each order of arrival.
MARGINAL_TABLES: dict[str, dict[str, Terms]] = {
    "1": {
        "123": {}, "132": {}, "213": {"12": 1, "2": -1}, "231": _LAST_ALONE, "312": {"13": 1, "3": -1},
        "321": _LAST_ALONE,
    },
    "12": {"123": {}, "132": {}, "213": {}, "231": {}, "312": _LAST_TOGETHER, "321": _LAST_TOGETHER},
}  # fmt: skip
# Its Table 3: by coalition, the sum after 0, 1 and 2 players' stages.
ZETA_TABLE: dict[str, list[Terms]] = {
    "": [{"": 1}, {"": 1, "1": 1}, {"": 1, "1": 1, "2": 1, "12": 2}],
    "1": [{"1": 1}, {"1": 1}, {"1": 1, "12": 1}],
    "2": [{"2": 1}, {"2": 1, "12": 1}, {"2": 1, "12": 1}],
    "12": [{"12": 1}] * 3,
}
