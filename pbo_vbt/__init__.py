"""The Probability of Backtest Overfitting for vectorbt."""
