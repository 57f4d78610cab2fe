"""The error on timm models that have no row in peers.csv, with the other tools run beside ours.

python -m benchmarks.unseen DATA WORK NAME ... [--aimet PYTHON]
"""

import sys

from benchmarks.process import convert, measure
from benchmarks.score import score
from benchmarks.speed import PEERS
from benchmarks.workload import parser_with_folders, workload


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--aimet", help="the python of an environment that has aimet-onnx")
    args = parser.parse_args()
    peers = {"ort-u8-minmax": sys.executable, **({"aimet-u8": args.aimet} if args.aimet else {})}
    for name in args.names:
        folder = workload(name, args.data, args.work.resolve())
        convert(folder, "qnn-htp", "int8", "normal", folder / "ours")
        files = {"ours": folder / "ours/model.quant.onnx"}
        for recipe, python in peers.items():
            files[recipe] = folder / f"{recipe}.onnx"
            measure([python, PEERS, recipe, folder, files[recipe]], folder)
        for tool, path in files.items():
            found = score(folder, path)
            print(f"{name} {tool}: KL {found['kl']:.3g}, {found['sqnr_db']} dB, {found['float_edges']}", flush=True)


if __name__ == "__main__":
    main()
