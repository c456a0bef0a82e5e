"""Other harnesses' interfaces, with winnow behind them."""
