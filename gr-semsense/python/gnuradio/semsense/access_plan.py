"""The channels and timing of a secondary network, typed once for all its blocks."""

from semsense.plan import AccessPlan

access_plan = AccessPlan
