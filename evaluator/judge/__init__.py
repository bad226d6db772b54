"""The judge: a model, reached through the gateway, that grades trials and simulates users.

Only `metrics.py` imports DeepEval, and `model_judge.py` imports that only when a check needs it.
"""
