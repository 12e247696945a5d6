import { useState } from "preact/hooks";

import { useHub } from "../api/hub";
import { SeriesPicker } from "../charts/SeriesPicker";
import { FormDialog } from "../ui/Dialog";
import { Checkbox, Field, TextField } from "../ui/Field";
import { Icon, IconButton } from "../ui/Icon";
import type { SeriesDialogProps } from "./KindDialog";
import { amountUnit } from "./measures";
import {
  NEW_RATE,
  NEW_WINDOW,
  toDraft,
  toRates,
  WEEKDAYS,
  type RateDraft,
  type WindowDraft,
} from "./tariffDraft";
import { useZone } from "./zone";

export function TariffDialog({ series, title, onClose }: SeriesDialogProps) {
  const { client } = useHub();
  const zone = useZone();
  const { tariff } = series;
  const [currency, setCurrency] = useState(tariff?.currency ?? "");
  const [per, setPer] = useState(tariff?.per ?? "");
  const [rates, setRates] = useState(() => tariff?.rates.map(toDraft) ?? [NEW_RATE]);
  const [amount] = amountUnit(series);
  const usualPer = /^[kMGm]?(Wh|J)$|^W(s|min)$/.test(amount) ? "kWh" : amount;

  async function save() {
    const next = { currency: currency.trim(), per: per.trim() || null, rates: toRates(rates) };
    await client.call("setTariff", series.sensorId, series.metric, rates.length > 0 ? next : null);
    client.invalidate();
  }

  return (
    <FormDialog title={`Tariff of ${title}`} action="Save" onSubmit={save} onClose={onClose}>
      <div class="fields">
        <TextField
          label="Currency"
          placeholder="Such as €"
          maxLength={16}
          suggestions={["€", "$", "£", "¥", "₹", "CHF", "kr"]}
          value={currency}
          onChange={setCurrency}
        />
        <TextField
          label="Prices are per"
          placeholder={usualPer}
          maxLength={32}
          value={per}
          onChange={setPer}
        />
      </div>
      {rates.map((rate, index) => (
        <RateFields key={index} name={`Rate ${index + 1}`} {...editor(rates, index, setRates)} item={rate} />
      ))}
      {rates.length === 0 && <p>With no rate, saving takes the tariff away.</p>}
      <div>
        <button
          type="button"
          class="small"
          onClick={() => setRates([...rates, { ...(rates.at(-1) ?? NEW_RATE), since: "" }])}
        >
          <Icon name="plus" /> {rates.length > 0 ? "Add a rate from another date" : "Add a rate"}
        </button>
      </div>
      <small class="muted">
        Dates and times are in {zone ?? "the hub’s zone"}. The tariff prices the past too.
      </small>
    </FormDialog>
  );
}

interface ItemProps<Item> {
  name: string;
  item: Item;
  change: (changes: Partial<Item>) => void;
  remove: () => void;
}

/** For one item of a list. */
function editor<Item>(items: Item[], index: number, set: (items: Item[]) => void) {
  return {
    change: (changes: Partial<Item>) =>
      set(items.map((item, i) => (i === index ? { ...item, ...changes } : item))),
    remove: () => set(items.filter((_, i) => i !== index)),
  };
}

function RateFields({ name, item: rate, change, remove }: ItemProps<RateDraft>) {
  const setWindows = (windows: WindowDraft[]) => change({ windows });
  return (
    <div class="rate stack" role="group" aria-label={name}>
      <div class="rate-row">
        <TextField
          label="Price"
          hint={rate.windows.length > 0 && "At other times"}
          inputMode="decimal"
          value={rate.price}
          onChange={(price) => change({ price })}
        />
        <TimeField
          type="date"
          label="From"
          hint="If empty, from the start"
          value={rate.since}
          onChange={(since) => change({ since })}
        />
        <IconButton icon="trash" label={`Remove ${name.toLowerCase()}`} onClick={remove} />
      </div>
      {rate.windows.map((window, index) => (
        <WindowFields
          key={index}
          name={`Time of day ${index + 1}`}
          item={window}
          {...editor(rate.windows, index, setWindows)}
        />
      ))}
      <div>
        <button type="button" class="link" onClick={() => setWindows([...rate.windows, NEW_WINDOW])}>
          <Icon name="plus" /> Add a price for some hours or days
        </button>
        <Checkbox
          label="Add the prices of a series, such as a spot price"
          value={rate.series !== null}
          onChange={(isOn) => change({ series: isOn ? [] : null })}
        />
      </div>
      {rate.series && (
        <>
          <SeriesPicker single chosen={rate.series} onChange={(series) => change({ series })} />
          <TextField
            label="Multiplied by"
            hint="0.001 turns a price per MWh into one per kWh."
            inputMode="decimal"
            value={rate.scale}
            onChange={(scale) => change({ scale })}
          />
        </>
      )}
    </div>
  );
}

function WindowFields({ name, item: { start, end, days, price }, change, remove }: ItemProps<WindowDraft>) {
  return (
    <div class="window" role="group" aria-label={name}>
      <div class="rate-row">
        <TextField
          label="Price then"
          inputMode="decimal"
          value={price}
          onChange={(price) => change({ price })}
        />
        <TimeField type="time" label="Start" value={start} onChange={(start) => change({ start })} />
        <TimeField type="time" label="End" value={end} onChange={(end) => change({ end })} />
        <IconButton icon="trash" label={`Remove ${name.toLowerCase()}`} onClick={remove} />
      </div>
      <div class="segmented">
        {WEEKDAYS.map((day) => (
          <button
            key={day}
            type="button"
            aria-pressed={days.includes(day)}
            onClick={() =>
              change({ days: WEEKDAYS.filter((each) => days.includes(each) !== (each === day)) })
            }
          >
            {day.charAt(0).toUpperCase() + day.slice(1)}
          </button>
        ))}
      </div>
      {end <= start && (
        <small class="muted">{end === start ? "Lasts 24 hours." : "Ends on the next day."}</small>
      )}
    </div>
  );
}

interface TimeProps {
  type: "date" | "time";
  label: string;
  hint?: string;
  value: string;
  onChange: (value: string) => void;
}

function TimeField({ type, label, hint, value, onChange }: TimeProps) {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <input
          {...control}
          type={type}
          required={type === "time"}
          value={value}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      )}
    </Field>
  );
}
