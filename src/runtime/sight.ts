import { isFinal } from "../core/status.js";
import type { Chain } from "../engine/chain/chain.js";
import type { Hearer } from "../engine/execution.js";
import type { Journal } from "../engine/journal/journal.js";
import type { Post } from "../engine/post.js";
import type { InputRequest } from "../engine/request.js";
import type { Settings } from "../engine/settings.js";
import type { ChainSummary } from "../engine/store.js";
import type { Drive } from "./drive.js";
import type { Driver, Loaded } from "./driver.js";
import { Feed } from "./feed.js";
import { storedEvents } from "./stored-events.js";

/** A chain is either being driven in this process, or as the store had it a moment ago. */
export type Found = Drive | Loaded;

/** What one handle sees of its chain: a draft until it is stored, then the newest state it has met. */
export class Sight {
  journal: Journal;
  /** Absent while the chain is a draft. */
  stored: Pick<ChainSummary, "flow" | "labels"> | undefined;
  owner: Chain | undefined;
  feed: Feed | undefined;
  /** How many calls are waiting for the chain. While any is, listeners miss no event. */
  waiting = 0;
  /** The posts that the state on show has yet to apply. */
  private posts: readonly Post[] = [];
  /** Looks are numbered as they begin, so that a slow one never replaces what a later one saw. */
  private looks = 0;
  private shown = 0;

  constructor(
    private readonly driver: Driver,
    readonly id: string,
    readonly settings: Settings,
  ) {
    this.journal = driver.blank(id, settings);
  }

  /** A request whose answer is still in the inbox is closed already. */
  get requests(): InputRequest[] {
    if (this.posts.some(({ type }) => type === "cancel")) return [];
    const closed = new Set(this.posts.map((post) => "request" in post && post.request));
    return this.journal.execution.waits.requests.filter(({ id }) => !closed.has(id));
  }

  listen(hearer: Hearer): void {
    const read = (after: number) => storedEvents(this.driver, this.id, { after });
    this.feed = new Feed(hearer, read, this.journal.told);
    this.feed.follow(this.journal.execution, false);
  }

  /** Finds the chain and shows it. Resolves to nothing if it is not in the store. */
  async look(): Promise<Found | undefined> {
    const { driver, id } = this;
    for (;;) {
      driver.checkOpen();
      const drive = this.stored && driver.active.get(id);
      if (drive?.isLive) {
        this.show(drive.journal);
        await drive.sync();
        if (drive.isLive) return drive;
      }
      const look = ++this.looks;
      const loaded = (await this.unchanged()) ?? (await driver.load(id, this.settings));
      if (!loaded) return undefined;
      this.stored = loaded.head;
      if (driver.active.get(id)?.isLive) continue;
      if (look > this.shown) this.display(loaded.journal, loaded.posts, look);
      return loaded;
    }
  }

  /** Shows a state that this process is writing, which no look under way can be ahead of. */
  readonly show = (journal: Journal): void => {
    this.display(journal, journal === this.journal ? this.posts : [], ++this.looks);
  };

  /** The state on show, if the store has nothing newer. That spares reading the chain's memory. */
  private async unchanged(): Promise<Loaded | undefined> {
    const { journal } = this;
    const isStored = (): boolean => !journal.fault && (journal.released || !journal.begun);
    if (!this.stored || !isStored() || isFinal(journal.status)) return undefined;
    const head = await this.driver.using((store) => store.head(this.id));
    const same = head?.entries === journal.stored && head.createdAt === journal.createdAt;
    return same && !head.unread && isStored() ? { head, journal, posts: [] } : undefined;
  }

  private display(journal: Journal, posts: readonly Post[], look: number): void {
    this.journal = journal;
    this.posts = posts;
    this.shown = look;
    journal.execution.owner ??= this.owner;
    this.feed?.follow(journal.execution, this.waiting > 0);
  }
}
