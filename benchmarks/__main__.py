import importlib
import sys

for part in sys.argv[1:] or ["calls"]:
    print(f"\n## {part}\n", flush=True)
    sys.argv = [part]
    importlib.import_module(f"benchmarks.{part}").main()
