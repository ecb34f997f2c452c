"""Watches one Python function: its tests, their values and the state paths behind them."""
