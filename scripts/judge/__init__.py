"""Fit the default's judge to simulated series: python -m scripts.judge."""
