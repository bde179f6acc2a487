"""PPD, an anchor-free oriented detector that regresses angles as (cos 2θ, sin 2θ).

Nothing is imported here, so that the commands can explain a missing `[detector]` extra.
"""
