import type { Damage } from "../api/calls";
import { acknowledgeDamage } from "../api/damage";
import { Time } from "../ui/Time";
import { useAction } from "../ui/useAction";

interface Props {
  damage: Damage;
  isAdmin: boolean;
  onAcknowledged: () => void;
}

const MOST_NAMED = 6;

export function DamageBanner({ damage, isAdmin, onAcknowledged }: Props) {
  const { isBusy, error, run } = useAction();
  const acknowledge = () => run(() => acknowledgeDamage(damage.id).then(onAcknowledged));
  const subject = damage.hub === null ? "the tokens" : `the hub “${damage.hub}”`;
  return (
    <div class="damage-banner" role="alert">
      <p>
        <strong>The file of {subject} was damaged.</strong> This was found on <Time ts={damage.foundAt} />,
        and the gateway goes on with what could be read. {losses(damage)} The damaged file is kept in{" "}
        <code>{damage.id}</code>. Check the disk. {error && <strong>{error}</strong>}
      </p>
      {isAdmin && (
        <button type="button" disabled={isBusy} onClick={acknowledge}>
          Acknowledge
        </button>
      )}
    </div>
  );
}

function losses({ lost, isCopying }: Damage): string {
  const more = lost.length - MOST_NAMED;
  const named = lost.slice(0, MOST_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
  const text = named ? `These may be incomplete: ${named}.` : "Nothing is known to be lost.";
  return isCopying ? `${text} Its history is still being copied, so charts have gaps.` : text;
}
