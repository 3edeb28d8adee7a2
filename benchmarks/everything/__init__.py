"""Every net, method and kind of test, beside the better of a plain loop and its `torch.compile`."""
