"""The error of estimates at a number of calls, beside other libraries' estimators."""
