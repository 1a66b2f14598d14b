"""The crash matrix: every fault, at every AWS call and every ledger write that an undisturbed run is seen to make.

Each cell is a pytest case named STEP-OCCURRENCE-MOMENT-FAULT, so `-k` chooses cells, and only those are played:

    pytest tests/e2e/crash/test_launch.py -k RunInstances-1-after-kill
    pytest tests/e2e/crash/test_launch.py -k 'LedgerWrite and sigint'
"""
