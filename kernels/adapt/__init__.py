"""Adaptation of diagonal Gaussians to a speaker and to noise, after Wang and Gales. [main-thread]"""
