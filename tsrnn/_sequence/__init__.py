"""The classifier and the imputer: estimators whose networks answer at every step of a sequence."""
