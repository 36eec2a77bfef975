"""Pictures of quantities, fits and models, on Matplotlib."""
