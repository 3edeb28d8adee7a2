from dtsweep.cli.app import main

main()
