"""The effects of the calendar, holidays, events and covariates: one hierarchical regression over all series.

They are taken out of the history before the baseline and the network see it, and put back into the forecast. A sale
that happens once a year is far too rare for gradient descent, but easy for least squares.
"""
