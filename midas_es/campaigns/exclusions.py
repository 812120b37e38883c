"""The reasons for leaving a suspect out of a campaign."""

from enum import IntEnum, auto

from midas_es.common.messages import Message


class ExclusionReason(IntEnum):
    """Why a customer gets no visit, in the order in which reports list the reasons."""

    NONE = 0
    OVER_CAPACITY = auto()
    RECENT_VISIT = auto()
    UNPROFITABLE = auto()
    PENDING_VISIT = auto()
    RECENT_NO_ACCESS = auto()
    DESK_CHECK = auto()


EXCLUSION_LABELS = {
    ExclusionReason.OVER_CAPACITY: Message("exclusion.over-capacity", "beyond the number of visits"),
    ExclusionReason.RECENT_VISIT: Message("exclusion.recent-visit", "visited lately"),
    ExclusionReason.UNPROFITABLE: Message("exclusion.unprofitable", "whose visit would not pay"),
    ExclusionReason.PENDING_VISIT: Message("exclusion.pending-visit", "with a visit pending"),
    ExclusionReason.RECENT_NO_ACCESS: Message("exclusion.recent-no-access", "without access lately"),
    ExclusionReason.DESK_CHECK: Message("exclusion.desk-check", "for a desk check first"),
}
