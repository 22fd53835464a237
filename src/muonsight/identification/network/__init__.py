"""The network of the CMADA paper, and its adaptation. The only code that imports torch.

"Improving Muon-Scattering Material Identification via Coarse Momentum Encoding and Unsupervised
Domain Adaptation". Equation and table numbers in this package are that paper's.
"""
