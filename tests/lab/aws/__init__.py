"""The lab's AWS endpoint.

moto keeps the networks, security groups and key pairs, and supplies AWS's catalogue of types and zones. Instances,
volumes and images are modelled here, since their behaviour over time is what moto leaves out.
"""
