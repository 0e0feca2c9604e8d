"""The values of HoldReasonCode that the scheduler itself gives, numbered as in HTCondor."""

from enum import IntEnum


class HoldCode(IntEnum):
    USER_REQUEST = 1
    JOB_POLICY = 3
    #: HTCondor's JobPolicyUndefined. Here: one of the job's expressions ran out of budget.
    TOO_COSTLY = 5
    SUBMITTED_ON_HOLD = 15
    MISSED_DEFERRAL = 20
    INVALID_CRON = 25
    SYSTEM_POLICY = 26
    OUT_OF_RESOURCES = 34
    JOB_DURATION = 46
    EXECUTE_DURATION = 47
    #: These two have no like in HTCondor. A schedd refused the job, or has lost track of it.
    NOT_HANDED_OFF = 9001
    OUTCOME_UNKNOWN = 9002
