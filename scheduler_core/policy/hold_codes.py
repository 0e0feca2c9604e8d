"""The values of HoldReasonCode that we give or act on, numbered as in HTCondor."""

from enum import IntEnum


class HoldCode(IntEnum):
    UNSPECIFIED = 0
    USER_REQUEST = 1
    JOB_POLICY = 3
    #: HTCondor's JobPolicyUndefined. Here: one of the job's expressions ran out of budget.
    TOO_COSTLY = 5
    CANNOT_EXECUTE = 6
    CANNOT_OPEN_OUTPUT = 7
    CANNOT_OPEN_INPUT = 8
    OUTPUT_TRANSFER = 12
    INPUT_TRANSFER = 13
    BAD_WORKING_DIRECTORY = 14
    SUBMITTED_ON_HOLD = 15
    SPOOLING_INPUT = 16
    MISSED_DEFERRAL = 20
    MACHINE_POLICY = 21
    CANNOT_WRITE_LOG = 22
    INVALID_CRON = 25
    SYSTEM_POLICY = 26
    INPUT_TOO_LARGE = 32
    OUTPUT_TOO_LARGE = 33
    OUT_OF_RESOURCES = 34
    BAD_DOCKER_IMAGE = 35
    FAILED_TO_CHECKPOINT = 36
    CONTAINER_TEST_FAILED = 45
    JOB_DURATION = 46
    EXECUTE_DURATION = 47
    #: Our own codes: a schedd refused the job, or has lost track of it.
    NOT_HANDED_OFF = 9001
    OUTCOME_UNKNOWN = 9002


#: Holds that a person or a submit asked for.
DELIBERATE_HOLDS = (HoldCode.USER_REQUEST, HoldCode.SUBMITTED_ON_HOLD, HoldCode.SPOOLING_INPUT)
#: Holds whose message and subcode are for the author of a policy to choose.
POLICY_HOLDS = (HoldCode.JOB_POLICY, HoldCode.MACHINE_POLICY, HoldCode.SYSTEM_POLICY)
#: The codes from 1000 end a run and leave the job idle.
VACATE_CODES = range(1000, 2000)
#: The subcodes of a job that used more memory or disk than its slot has.
OVER_MEMORY, OVER_DISK = 102, 104
