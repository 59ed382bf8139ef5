"""Gives up at an error whose traceback only TensorFlow's own wrapper has read."""

import sys

import tensorflow as tf

try:
    tf.zeros([100_000, 100_000])  # too large
except tf.errors.ResourceExhaustedError:
    sys.exit(1)
