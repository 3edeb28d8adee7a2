"""Put the pretend card in when torch is imported. Most of Ray's processes never import it."""

import importlib.util
import sys


class _AfterTorch:
    def find_spec(self, name, path=None, target=None):
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)
        load = spec.loader.exec_module

        def with_card(module):
            load(module)
            importlib.import_module("tests.pretend_gpu.cuda").install()

        spec.loader.exec_module = with_card
        return spec


sys.meta_path.insert(0, _AfterTorch())
