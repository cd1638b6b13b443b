"""Any `torch.nn.Module` as the network of a method, behind the interface of the dense network."""
