"""The source `tfrecord`. It needs no TensorFlow."""
