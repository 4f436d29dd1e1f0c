"""TEMPORARY"""

from .model import Model

paced = Model._paced
