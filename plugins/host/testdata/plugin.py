from thalweg import Array, Model


class Same(Model):
    """Gives its input back."""

    def predict(self, x: Array) -> Array:
        return x
