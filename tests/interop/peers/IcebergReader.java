import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.AggregateEvaluator;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.ExpressionParser;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.hadoop.HadoopTables;

/** Reads tables with Iceberg's Java library. Each line of input is a request in JSON, and gets a line of output. */
public class IcebergReader {
    public static void main(String[] arguments) throws IOException {
        var json = new ObjectMapper();
        var tables = new HadoopTables(new Configuration());
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Map<String, Object> reply = new LinkedHashMap<>();
            try {
                JsonNode request = json.readTree(line);
                Table table = tables.load(request.get("metadata").asText());
                JsonNode column = request.get("range");
                reply.put("result", column != null ? range(table, column.asText()) : rows(table, request));
            } catch (RuntimeException error) {
                var trace = new StringWriter();
                error.printStackTrace(new PrintWriter(trace));
                reply.put("error", trace.toString());
            }
            System.out.write(json.writeValueAsBytes(reply));
            System.out.println();
        }
    }

    static List<Object> rows(Table table, JsonNode request) throws IOException {
        var scan = IcebergGenerics.read(table);
        if (request.has("filter")) scan.where(ExpressionParser.fromJson(request.get("filter").toString()));
        if (request.has("snapshot")) scan.useSnapshot(request.get("snapshot").asLong());
        List<Object> rows = new ArrayList<>();
        try (var records = scan.build()) {
            for (Record record : records) rows.add(plain(record));
        }
        return rows;
    }

    /** A column's minimum and maximum from the manifests alone, as Spark takes them. Null where it would scan. */
    static List<Object> range(Table table, String column) throws IOException {
        return Arrays.asList(aggregate(table, Expressions.min(column)), aggregate(table, Expressions.max(column)));
    }

    static Object aggregate(Table table, Expression aggregate) throws IOException {
        var evaluator = AggregateEvaluator.create(table.schema(), List.of(aggregate));
        try (var tasks = table.newScan().includeColumnStats().planFiles()) {
            for (FileScanTask task : tasks) evaluator.update(task.file());
        }
        return evaluator.allAggregatorsValid() ? plain(evaluator.result().get(0, Object.class)) : null;
    }

    static Object plain(Object value) {
        if (value instanceof Record record) {
            Map<String, Object> fields = new LinkedHashMap<>();
            for (var field : record.struct().fields()) {
                // To apply deletes, the library adds a column of positions.
                if (!MetadataColumns.isMetadataColumn(field.name()))
                    fields.put(field.name(), plain(record.getField(field.name())));
            }
            return fields;
        }
        if (value instanceof List<?> list) return list.stream().map(IcebergReader::plain).toList();
        if (value instanceof Map<?, ?> map) {
            Map<String, Object> entries = new LinkedHashMap<>();
            map.forEach((key, item) -> entries.put(key.toString(), plain(item)));
            return entries;
        }
        boolean isJson = value == null || value instanceof Boolean || value instanceof Integer || value instanceof Long;
        return isJson ? value : value.toString();
    }
}
