"""Shortcuts for the default audit: CSCV, with the highest Sharpe ratio as the winner.

Here s is the sum of a half's returns and q the sum of their squares. The key s|s|/q orders trials as the
Sharpe ratio does.
"""
