"""Side-by-side measurements. Current figures are in results/."""
