------------------------------ MODULE Refresh -------------------------------
(***************************************************************************)
(* A batch run that replaces a destination's rows, starts over when its    *)
(* source has changed, and may find the destination restored from a        *)
(* backup. Written by hand, not generated; see docs/commit-protocol.md.    *)
(*                                                                         *)
(* Module Commit shows that each checkpoint is committed once. Here a      *)
(* checkpoint holds one row, and the subject is what readers see. As       *)
(* there, a former attempt may take its remaining steps at any later time. *)
(***************************************************************************)
EXTENDS Naturals, Sequences, FiniteSets

CONSTANTS
  Sink,    \* "disk"; "objects", for files without an exchange; "jdbc"; or "mysql", whose DDL is in no transaction
  Rows,    \* the length of the input
  Faults,  \* how many takeovers and restores there may be in all
  Flaw     \* "none", or the part of the protocol that a configuration leaves out

VARIABLES
  attempts,  \* in memory: attempts[e] has epoch e
  saved,     \* in the store: the latest checkpoint
  noted,     \* in the state directory: the generation that the target has been brought to
  target,
  backup,    \* no copy of the target, or one
  outcome,   \* "open", "success" or "failure"
  restored, faults

world == <<backup, restored, faults>>
vars  == <<attempts, saved, noted, target, outcome, world>>

Epoch   == Len(attempts)
IsFile  == Sink \in {"disk", "objects"}
Max(a, b) == IF a > b THEN a ELSE b

\* A part is one row as the source had it on some day. It names its checkpoint, and the commit that it follows.
Old == [epoch |-> 0, id |-> 0, follows |-> 0, day |-> 0, row |-> 0]
IsWhole(parts) ==
  /\ Cardinality(parts) = Rows /\ {p.row : p \in parts} = 1..Rows
  /\ \A p, q \in parts : p.day = q.day

Init ==
  /\ attempts = <<>> /\ noted = 0 /\ outcome = "open"
  /\ backup = {} /\ restored = FALSE /\ faults = 0
  /\ saved = [id |-> 0, day |-> 0, position |-> 0, pending |-> {}, published |-> 0, setUp |-> FALSE, retracting |-> FALSE]
  /\ target = [
       owner |-> 0, reached |-> 0,  \* the marker
       status |-> "none",           \* then "loading", "replacing" for files, and "replaced"
       generation |-> 0,            \* for files the first checkpoint not retracted; else the staging table's epoch
       rows |-> {Old},              \* in the directory or the table itself
       staged |-> {},               \* staged files; or pairs of a staging table and a part in it
       receipts |-> {},             \* files: the committed parts
       standIn |-> {}, showing |-> FALSE,
       tables |-> {}, retired |-> FALSE]

Visible == IF target.showing THEN target.standIn ELSE target.rows

\* An attempt reads a snapshot of one `day`. `new` and `old` are what it has listed, and `seen` the generation.
Attempt(at, day, cut) == [at |-> at, day |-> day, cut |-> cut, flowing |-> FALSE, new |-> {}, old |-> {}, seen |-> 0]
Ended == [at |-> "ended"]

At(e, step) == attempts[e].at = step
Cut(e)      == attempts[e].cut
Go(e, step) == attempts' = [attempts EXCEPT ![e].at = step]
End(e)      == attempts' = [attempts EXCEPT ![e] = Ended]
Fault       == faults < Faults /\ faults' = faults + 1
\* Nobody listens to a former owner's failure.
Fail(e)     == End(e) /\ outcome' = (IF e = Epoch THEN "failure" ELSE outcome) /\ UNCHANGED <<saved, noted, target>>
\* After a restore the marker has a lower epoch, and the owner takes it over again.
Owns(e)     == target.owner <= e
Change(t)   == target' = t /\ UNCHANGED <<saved, noted, outcome>>
Save(e, c, step) ==
  /\ e = Epoch /\ saved' = c
  /\ attempts' = [attempts EXCEPT ![e].cut = c, ![e].at = step, ![e].new = {}]
  /\ UNCHANGED <<noted, target, outcome>>

Standing     == {p \in target.receipts : p.id >= target.generation}
InTable(t)   == {pair[2] : pair \in {s \in target.staged : s[1] = t}}
Drop(t, names) == [t EXCEPT !.tables = @ \ names, !.staged = {s \in @ : s[1] \notin names}]

-----------------------------------------------------------------------------
(* The world.                                                              *)

Start ==
  /\ Epoch = 0 /\ attempts' = <<Attempt("take over", 1, saved)>>
  /\ UNCHANGED <<saved, noted, target, outcome, world>>

\* The owner is killed, which frees its lock, or only paused. The source may have changed meanwhile.
\* To keep the model small, one former owner at most is alive, and none beside a backup that can still be restored.
Replace ==
  /\ Epoch > 0 /\ outcome = "open" /\ Fault /\ (backup = {} \/ faults' < Faults)
  /\ \E day \in {saved.day, Epoch + 1} \ {0}, killed \in IF backup = {} THEN BOOLEAN ELSE {TRUE} :
       attempts' = Append([e \in 1..Epoch |-> IF killed \/ e < Epoch THEN Ended ELSE attempts[e]],
                          Attempt("take over", day, saved))
  /\ UNCHANGED <<saved, noted, target, outcome, backup, restored>>

Backup ==
  /\ backup = {} /\ ~restored /\ faults < Faults /\ outcome = "open" /\ \A e \in 1..Epoch - 1 : At(e, "ended")
  /\ backup' = {target}
  /\ UNCHANGED <<attempts, saved, noted, target, outcome, restored, faults>>

Replacing == {"begin", "show", "move", "delete", "withdraw", "swap", "conclude"}

\* Nothing can notice a restore after the last look at the target. No former owner outlives one.
Restore ==
  /\ outcome = "open" /\ Epoch > 0 /\ attempts[Epoch].at \notin Replacing \cup {"finish"} /\ Fault
  /\ target' \in backup \ {target} /\ backup' = {} /\ restored' = TRUE
  /\ attempts' = [e \in 1..Epoch |-> IF e = Epoch THEN attempts[e] ELSE Ended]
  /\ UNCHANGED <<saved, noted, outcome>>

-----------------------------------------------------------------------------
(* Recovery, audits and checkpoints.                                       *)

TakeOver(e) == At(e, "take over") /\ Owns(e) /\ Change([target EXCEPT !.owner = e]) /\ Go(e, "audit")

LostStatus(e) ==
  \/ Cut(e).setUp /\ target.status = "none"
  \/ target.generation < noted /\ Flaw # "retraction is not noted"
IsBehind(e) == LostStatus(e) \/ (target.reached < Cut(e).published /\ Flaw # "no audit")

Audit(e) ==
  /\ At(e, "audit")
  /\ IF IsBehind(e) THEN Fail(e)
     ELSE Change(target) /\ Go(e, IF Cut(e).pending = {} THEN "sweep" ELSE "commit")

Mark(e) ==
  /\ At(e, "mark")
  /\ Save(e, [Cut(e) EXCEPT !.pending = {}, !.published = Cut(e).id], IF attempts[e].flowing THEN "idle" ELSE "sweep")

Sweep(e) ==
  LET spared == IF Flaw = "sweeps committed files" THEN {} ELSE Standing
  IN /\ At(e, "sweep") /\ Go(e, "compare")
     /\ Change(IF IsFile THEN [target EXCEPT !.staged = {p \in @ : p.epoch >= e \/ p \in spared}] ELSE target)

\* A copy whose source has changed starts over. That is stored first, so the retraction is repeated after a crash.
Compare(e) ==
  LET c == Cut(e)
  IN /\ At(e, "compare")
     /\ IF c.position \in 1..Rows - 1 /\ c.day # attempts[e].day
          THEN Save(e, [c EXCEPT !.position = 0, !.published = 0, !.retracting = Flaw # "no retraction"], "compare")
          ELSE /\ Change(target)
               /\ Go(e, CASE ~c.retracting /\ c.setUp -> "idle"
                          [] ~IsFile -> "create"
                          [] c.retracting -> "list"
                          [] OTHER -> "set up")

Covered(e) == [Cut(e) EXCEPT !.id = @ + 1, !.setUp = TRUE, !.retracting = FALSE]

StoreNoRow(e) == At(e, "idle") /\ (Cut(e).retracting \/ ~Cut(e).setUp) /\ Save(e, Covered(e), "idle")

Prepare(e) ==
  LET c == Cut(e)
      p == [epoch |-> e, id |-> c.id + 1, follows |-> c.published, day |-> attempts[e].day, row |-> c.position + 1]
  IN /\ At(e, "idle") /\ c.position < Rows
     /\ Change(IF IsFile THEN [target EXCEPT !.staged = @ \cup {p}] ELSE target)
     /\ attempts' = [attempts EXCEPT ![e].at = "store", ![e].new = {p}, ![e].flowing = TRUE]

Store(e) ==
  /\ At(e, "store")
  /\ Save(e, [Covered(e) EXCEPT !.position = @ + 1, !.day = attempts[e].day, !.pending = attempts[e].new], "audit")

Note(e) ==
  /\ At(e, "note") /\ noted' = Max(noted, attempts[e].seen)
  /\ attempts' = [attempts EXCEPT ![e].at = "idle", ![e].seen = 0]
  /\ UNCHANGED <<saved, target, outcome>>

Finish(e) == At(e, "finish") /\ e = Epoch /\ outcome' = "success" /\ End(e) /\ UNCHANGED <<saved, noted, target>>

-----------------------------------------------------------------------------
(* Files stay staged, and receipts list them. Only the marker is fenced,   *)
(* so whatever deletes lists first, and then looks at the marker.          *)

SetUpFiles(e) ==
  /\ At(e, "set up") /\ Owns(e) /\ Go(e, "idle")
  /\ Change([target EXCEPT !.status = "loading", !.rows = IF Flaw = "empties first" THEN {} ELSE @])

Advance(e) ==
  /\ IsFile /\ At(e, "commit") /\ Owns(e)
  /\ IF LostStatus(e) \/ (~(Cut(e).pending \subseteq target.staged) /\ target.reached < Cut(e).id) THEN Fail(e)
     ELSE Change([target EXCEPT !.owner = e, !.reached = Max(@, Cut(e).id)]) /\ Go(e, "receipt")

Receipt(e) == At(e, "receipt") /\ Change([target EXCEPT !.receipts = @ \cup Cut(e).pending]) /\ Go(e, "mark")

ListCommitted(e) ==
  /\ At(e, "list") /\ (Owns(e) \/ Flaw = "retraction is not fenced") /\ Change(target)
  /\ attempts' = [attempts EXCEPT ![e].at = "void", ![e].old = target.receipts, ![e].seen = target.reached + 1]

Void(e) == At(e, "void") /\ Change([target EXCEPT !.generation = Max(@, attempts[e].seen)]) /\ Go(e, "remove")

RemoveCommitted(e) ==
  /\ At(e, "remove") /\ Change([target EXCEPT !.staged = @ \ attempts[e].old])
  /\ attempts' = [attempts EXCEPT ![e].at = "note", ![e].old = {}]

LostFile(e) ==
  \/ ~(Standing \subseteq target.staged \cup Visible)
  \/ /\ Flaw # "does not follow commits"
     /\ \E id \in {Cut(e).published} \cup {p.follows : p \in Standing} :
          id >= Max(target.generation, 1) /\ \A p \in Standing : p.id # id

Locked == Sink = "disk" /\ Flaw # "no lock" /\ \E e \in 1..Epoch : attempts[e].at \in Replacing

ListFiles(e) ==
  /\ IsFile /\ At(e, "idle") /\ Cut(e).position = Rows /\ Owns(e) /\ ~Locked
  /\ IF IsBehind(e) \/ LostFile(e) THEN Fail(e)
     ELSE /\ Change(target)
          /\ attempts' = [attempts EXCEPT ![e].at = IF target.status = "replaced" THEN "finish" ELSE "begin",
                                          ![e].new = Standing, ![e].old = target.rows \ Standing]

Begin(e) ==
  /\ At(e, "begin") /\ target.status # "replaced" /\ Change([target EXCEPT !.status = "replacing"])
  /\ Go(e, CASE Sink = "disk" /\ ~target.showing -> "show" [] Flaw = "deletes first" -> "delete" [] OTHER -> "move")

\* An exchange does not know which way it goes.
Show(e) == At(e, "show") /\ Change([target EXCEPT !.standIn = attempts[e].new, !.showing = ~@]) /\ Go(e, "move")

Move(e) ==
  LET waiting == attempts[e].new \cap target.staged
  IN /\ At(e, "move")
     /\ IF waiting = {} THEN Change(target) /\ Go(e, "delete")
        ELSE \E p \in waiting : Change([target EXCEPT !.staged = @ \ {p}, !.rows = @ \cup {p}]) /\ Go(e, "move")

Delete(e) ==
  /\ At(e, "delete") /\ Change([target EXCEPT !.rows = @ \ attempts[e].old])
  /\ Go(e, IF Sink = "disk" THEN "withdraw" ELSE "conclude")

Withdraw(e) == At(e, "withdraw") /\ Change([target EXCEPT !.showing = ~@]) /\ Go(e, "conclude")

Conclude(e) == At(e, "conclude") /\ Owns(e) /\ Change([target EXCEPT !.status = "replaced"]) /\ Go(e, "finish")

-----------------------------------------------------------------------------
(* A database loads a staging table whose name holds the epoch. Set-up and *)
(* retraction are the same steps. DDL is not fenced.                       *)

Create(e) == At(e, "create") /\ Change([target EXCEPT !.tables = @ \cup {e}]) /\ Go(e, "record")

Record(e) ==
  /\ At(e, "record") /\ (Owns(e) \/ Flaw = "set-up is not fenced")
  /\ Change([target EXCEPT !.owner = Max(@, e), !.status = "loading", !.generation = e]) /\ Go(e, "drop")

DropFormer(e) ==
  /\ At(e, "drop")
  /\ Change(Drop(target, IF Flaw = "drops other epochs" THEN target.tables \ {e} ELSE 1..e - 1))
  /\ attempts' = [attempts EXCEPT ![e].at = "note", ![e].seen = IF Cut(e).retracting THEN e ELSE 0]

Load(e) ==
  /\ ~IsFile /\ At(e, "commit") /\ Owns(e)
  /\ \E p \in Cut(e).pending :
       CASE target.reached >= p.id -> Change(target) /\ Go(e, "mark")
         [] target.reached < p.id /\ (\/ target.generation \notin target.tables
                                      \/ target.reached < p.follows /\ Flaw # "does not follow commits") -> Fail(e)
         [] OTHER -> /\ Change([target EXCEPT !.owner = e, !.reached = p.id, !.staged = @ \cup {<<target.generation, p>>}])
                     /\ Go(e, "mark")

\* In MySQL the old table under its new name is the evidence of a swap until the record has caught up.
FindTable(e) ==
  /\ ~IsFile /\ At(e, "idle") /\ Cut(e).position = Rows /\ Owns(e)
  /\ IF IsBehind(e) THEN Fail(e)
     ELSE /\ Change(target)
          /\ attempts' = [attempts EXCEPT ![e].seen = target.generation, ![e].at =
               CASE target.status = "replaced" -> "finish"
                 [] target.status # "replaced" /\ target.retired /\ Flaw # "no evidence of the swap" -> "conclude"
                 [] OTHER -> "swap"]

Swap(e) ==
  LET t == attempts[e].seen
      swapped == [Drop(target, {t}) EXCEPT !.rows = InTable(t)]
  IN /\ At(e, "swap") /\ (Sink = "mysql" \/ Owns(e))
     /\ IF t \notin target.tables
          \* A former owner's RENAME may have come first, so the attempt looks again.
          THEN IF target.retired /\ Flaw # "no evidence of the swap" THEN Change(target) /\ Go(e, "idle") ELSE Fail(e)
        ELSE IF Sink = "mysql" THEN Change([swapped EXCEPT !.retired = TRUE]) /\ Go(e, "conclude")
        ELSE Change([swapped EXCEPT !.status = "replaced"]) /\ Go(e, "finish")

-----------------------------------------------------------------------------
Step(e) ==
  /\ \/ TakeOver(e) \/ Audit(e) \/ Mark(e) \/ Sweep(e) \/ Compare(e) \/ StoreNoRow(e) \/ Prepare(e) \/ Store(e)
     \/ Note(e) \/ Finish(e)
     \/ SetUpFiles(e) \/ Advance(e) \/ Receipt(e) \/ ListCommitted(e) \/ Void(e) \/ RemoveCommitted(e)
     \/ ListFiles(e) \/ Begin(e) \/ Show(e) \/ Move(e) \/ Delete(e) \/ Withdraw(e) \/ Conclude(e)
     \/ Create(e) \/ Record(e) \/ DropFormer(e) \/ Load(e) \/ FindTable(e) \/ Swap(e)
  /\ UNCHANGED world

Next == Start \/ Replace \/ Backup \/ Restore \/ \E e \in 1..Epoch : Step(e)

Spec == Init /\ [][Next]_vars

-----------------------------------------------------------------------------
AllOldOrAllNew == Visible = {Old} \/ IsWhole(Visible)

\* What is left of that where files are replaced one by one.
OldUntilWhole == Old \in Visible \/ IsWhole(Visible)

SuccessMeansWhole == outcome = "success" => IsWhole(Visible)

FailureLeavesOld == outcome = "failure" => Visible = {Old}

FailsOnlyIfRestored == outcome = "failure" => restored
=============================================================================
