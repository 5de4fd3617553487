//! The rules of the delivery design that a model check showed to be needed.

use crate::vm::Patch;

pub struct Rule {
    pub name: &'static str,
    /// Takes the rule out.
    pub patch: Patch,
    /// The spec that must then fail, and the damage that it must name.
    pub spec: &'static str,
    pub damage: &'static str,
}

pub const RULES: [Rule; 9] = [
    Rule {
        name: "only_the_next_entry_runs",
        patch: ("CatchUp", "if isAt(state, previous) then", "if true then"),
        spec: "an_entry_runs_only_right_after_the_live_cursor",
        damage: r#"expected {"value":101}, found {"value":1}"#,
    },
    Rule {
        name: "a_reply_never_resets_a_cursor",
        patch: (
            "CatchUp",
            "feed.start and state.cursor == nil",
            "feed.start",
        ),
        spec: "a_late_reply_never_resets_a_cursor",
        damage: r#"expected {"value":100}, found {"value":200}"#,
    },
    Rule {
        name: "the_report_lists_what_is_owed",
        patch: ("Sync", "owed = owed }", "owed = {} }"),
        spec: "a_wipe_keeps_what_was_owed",
        damage: r#"expected {"value":100}, found {"value":0}"#,
    },
    Rule {
        name: "what_is_owed_is_tried_again",
        patch: ("CatchUp", "#held.state.owed == 0 or", "true or"),
        spec: "an_owed_entry_blocks_nothing_and_is_tried_on_every_load_and_delivery",
        damage: r#"expected {"value":101}, found {"value":1}"#,
    },
    Rule {
        name: "a_player_with_no_ledger_gets_cursor_zero",
        patch: (
            "CatchUp",
            "feed.start and state.cursor == nil",
            "feed.start and state.cursor == nil and #feed.entries > 0",
        ),
        spec: "a_player_who_never_bought_gets_cursor_zero_and_costs_no_write",
        damage: r#"expected {"value":[{"seq":0},0]}, found {"value":[]}"#,
    },
    Rule {
        name: "the_field_is_seen_saved_first",
        patch: (
            "Saves",
            "return State.dropped(context, held.state, Saves.savedState(context, held)) == nil",
            "return true",
        ),
        spec: "row_23_a_schema_that_drops_the_field_is_a_loud_error_and_nothing_runs",
        damage: r#"expected {"value":[["NotProcessedYet"],0]}, found {"value":[[],1]}"#,
    },
    Rule {
        name: "the_cursor_identifies_its_entry",
        patch: ("CatchUp", " and live.id == cursor.id", ""),
        spec: "a_reply_for_another_cursor_of_the_same_number_is_not_used",
        damage: r#"expected {"value":100}, found {"value":101}"#,
    },
    Rule {
        name: "a_refund_waits_for_an_owed_grant",
        patch: (
            "CatchUp",
            "if isTargetOwed(state, entry) then",
            "if false then",
        ),
        spec: "a_refund_of_an_owed_entry_ends_as_grant_then_refund",
        damage: r#"expected {"value":[0,[]]}, found {"value":[100,[]]}"#,
    },
    Rule {
        name: "a_grant_is_acknowledged_only_once_saved",
        patch: ("Claims", "return State.has(saved, name)", "return true"),
        spec: "row_01_a_receipt_is_granted_only_after_a_save_holds_grant_and_id",
        damage: r#"expected {"value":[100,0,[]]}, found {"value":[100,0,["PurchaseGranted"]]}"#,
    },
];
