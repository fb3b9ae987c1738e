from tetherfit.cli.main import main

main(prog_name="tetherfit")
