"""Put the pretend GPU in when torch is imported. Most of Ray's processes never import it."""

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

        def load_and_install(module):
            load(module)
            importlib.import_module("tests.pretend_gpu.cuda").install()

        spec.loader.exec_module = load_and_install
        return spec


sys.meta_path.insert(0, _AfterTorch())
