from robit_cli.main import main

main(prog_name="robit")
