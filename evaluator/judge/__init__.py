"""The judge: a model, reached through the gateway, that grades trials and plays users.

Only `metrics.py` imports DeepEval, and only `panel.py` imports that, when a check needs it.
"""
