"""The simulator and the training of the network that `mdcnn_tf.signals.envelope` runs.

train.py trains the network (network.py) on simulated machines. simulator.py composes each one from
a shaft and housing (machine.py), a bearing (bearing_forces.py) and other sources of vibration
(disturbances.py).
"""
