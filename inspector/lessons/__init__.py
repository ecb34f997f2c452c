"""Lesson files, the runs behind them, judging answers and remembering progress."""
