/** What the sensor's page needs of repairs. Their code is fetched when it is first shown. */

import { onDemand } from "../ui/onDemand";

export const DeletionBar = onDemand(async () => (await import("./DeletionBar")).DeletionBar);
export const RecentDeletions = onDemand(async () => (await import("./RecentDeletions")).RecentDeletions);
export const RenameSensor = onDemand(async () => (await import("./RenameSensor")).RenameSensor);
export const FollowRename = onDemand(async () => (await import("./RenameSensor")).FollowRename);
