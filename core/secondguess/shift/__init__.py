"""Shifted copies of texts: adversarial synonyms, typos and changes of case."""
