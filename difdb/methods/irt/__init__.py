"""Methods that fit item response models."""

from difdb.methods.interface import Method

METHODS: tuple[Method, ...] = ()
